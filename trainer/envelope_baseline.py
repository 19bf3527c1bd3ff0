"""What the baseline's envelope spectra look like, and whether they already show a fault."""

from agent.models.bundle import Section
from agent.signals import Signals
from agent.verdict.diagnosis import Diagnoser, Diagnosis
from trainer.baseline import Baseline


def fit_envelope(baseline: Baseline, channel: int) -> Section | None:
    return None


def faults_in(baseline: Baseline, channel: int) -> Diagnosis | None:
    orders = baseline.scope.channels[channel].orders
    if orders is None:
        return None
    diagnoser = Diagnoser(orders, None)
    found = [diagnoser.update(Signals(m), channel) for m in baseline.measurements if m.rpm]
    raised = [diagnosis for diagnosis in found if diagnosis.raises]
    return raised[-1] if len(raised) > len(found) / 4 else None

"""Unattended training. Nobody reads its report first, so any doubt keeps the model back."""

from agent.commissioning.commission import Commission
from agent.commissioning.deployment import deploy
from agent.commissioning.requests import request
from agent.config import Config
from agent.control import Decline
from agent.data_folder import as_owner
from agent.models.bundle import save_bundle
from firmware_bridge.errors import InputError

_MAX_REASON = 1000


def commission(config: Config) -> str | None:
    """Train and deploy if the baseline is complete. Returns what was done; None if not yet due."""
    if config.device.model:
        raise InputError("the config names its own model. Remove device.model to train unattended.")
    state = Commission(config)
    progress = state.baseline.progress
    if not (state.is_learning and progress.complete) or progress.declined:
        return None

    # Imported only now: the timer calls every hour, and nearly always finds nothing to do.
    from trainer.inputs import train_from_config
    from trainer.reports.training import write_training_report
    from trainer.training import TrainingOptions

    bundle_path = state.folder / "trained.bundle"
    try:
        # A faulty baseline is trained on too, for a report that shows the fault.
        training = train_from_config(config, TrainingOptions(accept_faulty=True))
    except InputError as cause:
        return request(config, Decline(str(cause)[:_MAX_REASON]))
    with as_owner(state.folder):
        save_bundle(training.bundle, bundle_path)
        write_training_report(training, bundle_path.with_suffix(".html"))

    now = Commission(config)
    if not now.is_learning or now.baseline.progress != progress:
        return "A technician deployed or relearned during training, so its model is not used."
    if training.verdict == "no" or any(each.kind == "unchecked" for each in training.findings):
        reason = " ".join(each.message for each in training.findings)
        return request(config, Decline(reason[:_MAX_REASON]))
    return deploy(config, bundle_path)

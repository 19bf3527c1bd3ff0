"""The agent through a day of signal in minutes, with faults throughout, and under overload."""

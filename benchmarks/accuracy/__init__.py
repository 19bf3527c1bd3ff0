"""Early, quiet and rightly named: the shipped defaults beside common detectors."""

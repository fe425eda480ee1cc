"""The parts of scripts/device."""

"""The parts of the app that its pages share."""

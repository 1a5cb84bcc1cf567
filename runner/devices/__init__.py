"""The window, the pointer and the sources of gaze."""

"""Sessions, devices, simulated observers and the command line."""

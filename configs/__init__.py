"""The shipped studies, rigs and observers."""

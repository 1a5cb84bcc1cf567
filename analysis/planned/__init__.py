"""From trials to the measures of each cell, and from those to the tests of a study's plan."""

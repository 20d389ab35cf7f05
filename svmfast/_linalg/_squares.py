from svmfast._linalg._products import add_gram as add_gram  # OLD NAME
from svmfast._linalg._products import times_upper as times_upper  # OLD NAME

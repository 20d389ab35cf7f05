# OLD NAME: this whole module
from svmfast._data._containers import is_dask as is_dask
from svmfast._estimators._sharded_input import fits_on_workers as fits_on_workers
from svmfast._estimators._sharded_input import predict_lazily
from svmfast._estimators._sharded_input import shards_of as shards_of

map_rows = predict_lazily

"""A file or frame to chunks of raw columns, here or on Dask."""

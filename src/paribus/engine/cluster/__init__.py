"""Runs a plan on a dask.distributed cluster that shares no file system with the coordinator."""

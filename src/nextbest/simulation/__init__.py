"""Simulated worlds in which to run each job."""

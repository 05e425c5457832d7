"""The decision service: the engines behind HTTP, with every change in the event log."""

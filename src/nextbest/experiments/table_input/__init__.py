"""The steps that turn an exported table into one count for each period and arm."""

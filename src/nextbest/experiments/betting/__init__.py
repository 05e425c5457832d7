"""The drift-safe default: bets between arms that were served side by side.

docs/experiments-methods.md gives the rule and its proof.
"""

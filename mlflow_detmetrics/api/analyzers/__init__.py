"""The built-in plugins on `detmetrics_analyze`: they choose what is logged.

A plot is looked up only when it is drawn, which keeps matplotlib off the training thread.
"""

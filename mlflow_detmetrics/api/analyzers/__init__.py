"""The built-in plugins on `detmetrics_analyze`: they choose what is logged.

Each imports its plots only when it draws, which keeps matplotlib off the training thread.
"""

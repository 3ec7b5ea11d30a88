"""Pictures of a result, as matplotlib figures.

They are drawn on a background thread of someone else's process, so nothing here imports pyplot or
changes `rcParams`: each artist is told how to look.
"""

"""Works out what a rerun from failure keeps of the runs before it, or why it can't know.

Work is known by its activity and its items, never by its place, so that edits don't repeat it.
"""

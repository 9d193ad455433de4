"""What an operator's commands do: load, replay, back up, restore, delete and report."""

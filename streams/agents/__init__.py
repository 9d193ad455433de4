"""The worker: it fetches records, routes them, learns from them and commits. Start at task.py."""

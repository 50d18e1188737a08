"""Looking after a server: backups, restoring and checking, its health and metrics, and its logs.

Import the modules themselves: a client that keeps a backup needs `archive`, and none of the server.
"""

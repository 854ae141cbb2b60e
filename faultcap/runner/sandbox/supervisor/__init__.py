"""The process that owns one workspace: it starts every command, and leaves nothing behind when the runner goes.

`client` is the runner's end. The rest runs in the supervisor, which starts for every run, so it imports only
the quickest parts of the standard library, which pathlib is not among.
"""

"""What cuts a workspace off from the machine: its supervisor, processes, network and folders."""

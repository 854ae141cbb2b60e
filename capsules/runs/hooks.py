from capsules import vault
from capsules.jobs.queue import cancel_waiting, in_progress

vault.register(vault.Kind("target", "Targets"))
vault.register(vault.Kind("base", "Bases", days=7))
vault.register(
    vault.Kind("run", "Runs", days=90, on_destroy=cancel_waiting("run__content"), in_use=in_progress("run__content"))
)
vault.register(vault.Kind("capsule", "Capsules", days=365))

from capsules import jobs, vault
from capsules.vault.removals import log
from investigations.anomalies import headings, searching

vault.register(vault.Kind("raw_artifact", "Raw uploads", days=7))
vault.register(vault.Kind("import", "Imports", days=90))
vault.register(vault.Kind("recording", "Recordings", days=90))
vault.register(vault.Kind("trace", "Traces", days=30))
vault.register(vault.Kind("dismissal", "Reasons for dismissal", days=365))
vault.register(vault.Kind("anomaly", "Anomaly titles", on_destroy=headings.on_headings_gone))
vault.register(vault.Kind("anomaly_title", "Edited titles", days=90, in_use=headings.titles_in_use))
vault.register(
    vault.Kind("occurrence", "Occurrences", days=90, keep_rows=False, on_destroy=headings.on_occurrences_destroyed)
)

jobs.every(30, searching.label_the_rest)
log.listeners["revoked"] = lambda entry: headings.on_headings_gone(entry.ids)

from capsules import vault
from capsules.runs import extensions
from investigations.bases.services import files_for_run
from projects.pages import navigation

vault.register(vault.Kind("imported_base", "Imported bases", days=90))
extensions.imported_base = files_for_run
navigation.add_link("Imported bases", "imported-bases", "Evidence", order=70)

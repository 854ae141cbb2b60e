from capsules import vault
from projects.pages import navigation

vault.register(vault.Kind("imported_base", "Imported bases", days=90))
navigation.add_link("Imported bases", "imported-bases", "Evidence", order=70)

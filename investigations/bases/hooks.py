from capsules import vault

vault.register(vault.Kind("imported_base", "Imported bases", days=90))

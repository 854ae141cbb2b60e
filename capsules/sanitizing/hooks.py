from capsules import vault
from capsules.sanitizing.rules import ever_replaced, policy_for
from projects.pages.navigation import add_link

vault.register(vault.Kind("privacy_policy", "Privacy policies"))
vault.identifier_fields.append(lambda project, kind: policy_for(project).identifier_fields(kind))
vault.gets_pseudonyms.append(ever_replaced)
add_link("Sanitizing", "privacy-policy", "Settings", 40)

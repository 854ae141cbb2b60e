from capsules import vault
from capsules.sanitizing.rules import policy_for
from projects.pages.navigation import add_link

vault.register(vault.Kind("privacy_policy", "Privacy policies"))
vault.identifier_fields.append(lambda project, kind: policy_for(project).identifier_fields(kind))
add_link("Sanitizing", "privacy-policy", "Settings", 40)

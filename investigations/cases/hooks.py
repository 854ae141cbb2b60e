from capsules import vault
from investigations.cases.rules import policy_for

vault.register(vault.Kind("privacy_policy", "Privacy policies"))
vault.register(vault.Kind("investigation", "Investigations"))
vault.register(vault.Kind("note", "Notes"))
vault.identifier_fields.append(lambda project, kind: policy_for(project).identifier_fields(kind))

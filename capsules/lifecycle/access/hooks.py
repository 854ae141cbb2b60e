from capsules import vault
from capsules.lifecycle.access import views
from projects.pages import slots

vault.register(vault.Kind("pin_reason", "Reasons for pins", takes_owner=False))
slots.fills("capsule.panels", order=90)(views.panel)

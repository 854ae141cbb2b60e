from projects.models import Role
from projects.pages import navigation

navigation.add_link("Overview", "overview", "")
navigation.add_link("Members", "members", "Settings", order=80)
navigation.add_link("Tokens", "tokens", "Settings", order=90, role=Role.ADMIN)

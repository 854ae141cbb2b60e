from django.urls import include, path
from wagtail.models import Page

# The plain page stands in for a site's own types.
Page.is_creatable = True

urlpatterns = [path("admin/", include("wagtail.admin.urls")), path("", include("wagtail.urls"))]

from django.urls import path

from fixtures_app.live import views

page_urls = [path("runs/<uuid:id>/approve", views.run_again_approved, name="run-approve")]

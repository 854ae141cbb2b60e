from django.urls import path

from investigations.promotion import api, views

api_urls = [
    path("investigations/<uuid:id>/promotion", api.Promotion.as_view(), name="investigation-promotion"),
    path("investigations/<uuid:id>/promote", api.Promote.as_view(), name="investigation-promote"),
]
page_urls = [
    path("investigations/<uuid:id>/promotion", views.promotion_page, name="investigation-promotion"),
]

from django.contrib.auth.views import LoginView
from django.urls import path

from shop import views

urlpatterns = [
    path("", views.catalogue, name="catalogue"),
    path("signup", views.signup, name="signup"),
    path("login", LoginView.as_view(template_name="login.html"), name="login"),
    path("cart", views.cart, name="cart"),
    path("checkout", views.checkout, name="checkout"),
    path("orders/<int:number>", views.order, name="order"),
]

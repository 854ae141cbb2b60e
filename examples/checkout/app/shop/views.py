from django.contrib.auth import login
from django.contrib.auth.decorators import login_required
from django.contrib.auth.forms import UserCreationForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from shop.models import Order, Product
from shop.tasks import charge


def signup(request: HttpRequest) -> HttpResponse:
    form = UserCreationForm(request.POST or None)
    if form.is_valid():
        login(request, form.save())
        return redirect("catalogue")
    return render(request, "signup.html", {"form": form})


@login_required
def catalogue(request: HttpRequest) -> HttpResponse:
    return render(request, "catalogue.html", {"products": Product.objects.all()})


@login_required
def cart(request: HttpRequest) -> HttpResponse:
    held = request.session.get("cart", [])
    if request.method == "POST":
        request.session["cart"] = [*held, get_object_or_404(Product, pk=request.POST.get("product")).pk]
        return redirect("cart")
    return render(request, "cart.html", {"products": Product.objects.filter(pk__in=held)})


@login_required
@require_POST
def checkout(request: HttpRequest) -> HttpResponse:
    products = Product.objects.filter(pk__in=request.session.pop("cart", []))
    if not products:
        return HttpResponse("The cart is empty.", status=409)
    placed = Order.objects.create(buyer=request.user, total=sum(product.price for product in products))
    charge.delay(placed.pk)
    return redirect("order", placed.pk)


@login_required
def order(request: HttpRequest, number: int) -> HttpResponse:
    return render(request, "order.html", {"order": get_object_or_404(Order, pk=number, buyer=request.user)})

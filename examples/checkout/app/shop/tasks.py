from celery import Celery, Task
from django.apps import apps
from django.conf import settings

TIMEOUT_SECONDS = 1
RETRY_SECONDS = 2

app = Celery("shop", broker=settings.REDIS_URL)


@app.task(bind=True, max_retries=5)
def charge(task: Task, number: int) -> None:
    import stripe  # Only the worker needs it, and it is slow to import.

    stripe.ca_bundle_path = settings.STRIPE_CA_FILE
    client = stripe.StripeClient(
        settings.STRIPE_KEY, http_client=stripe.RequestsClient(timeout=TIMEOUT_SECONDS), max_network_retries=0
    )
    order = apps.get_model("shop.Order").objects.get(pk=number)
    key = f"order-{number}"
    if settings.IDEMPOTENCY_KEY_PER == "attempt":
        # The bug. A charge that timed out may have gone through, and a new key makes the retry a second one.
        key += f"-attempt-{task.request.retries}"
    try:
        intent = client.v1.payment_intents.create(
            {"amount": int(order.total * 100), "currency": "eur", "payment_method": "pm_card_visa", "confirm": True},
            {"idempotency_key": key},
        )
        order.status, order.payment = "paid", intent.id
    except stripe.StripeError as error:
        if isinstance(error, stripe.APIConnectionError) and task.request.retries < task.max_retries:
            raise task.retry(countdown=RETRY_SECONDS) from error
        order.status = "failed"
    order.save()

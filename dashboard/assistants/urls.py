from django.urls import path

from dashboard.assistants import listing

urlpatterns = [
    path("assistants", listing.assistants, name="assistants"),
]

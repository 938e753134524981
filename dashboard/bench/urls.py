from django.urls import path

from dashboard.bench import sending, showing

urlpatterns = [
    path("assistants/<slug:slug>/bench", showing.start, name="bench"),
    path("assistants/<slug:slug>/bench/say", sending.say, name="bench-say"),
    path(
        "assistants/<slug:slug>/bench/<uuid:id>",
        showing.conversation_page,
        name="bench-conversation",
    ),
    path("conversations/<uuid:id>/answer", sending.answer, name="bench-answer"),
    path("runs/<uuid:id>/again", sending.run_again, name="bench-again"),
]

from django.urls import path

from dashboard.schedules import editing, pages

urlpatterns = [
    path("assistants/<slug:slug>/schedules", pages.schedules, name="schedules"),
    path("assistants/<slug:slug>/schedules/new", editing.new, name="new-schedule"),
    path("assistants/<slug:slug>/schedules/times", editing.times, name="schedule-times"),
    path("schedules/<uuid:id>", pages.schedule, name="schedule"),
    path("schedules/<uuid:id>/edit", editing.edit, name="edit-schedule"),
    path("schedules/<uuid:id>/run", pages.run, name="run-schedule"),
    path("schedules/<uuid:id>/enable", editing.enable, name="enable-schedule"),
    path("schedules/<uuid:id>/delete", editing.delete, name="delete-schedule"),
]

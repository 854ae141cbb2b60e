from django import forms

from faultcap.importers.reading import KNOWN_FORMATS
from investigations.anomalies.finding import UNRESOLVED
from investigations.anomalies.models import Status

EVERY_STATUS = "all"


class InboxFilters(forms.Form):
    q = forms.CharField(label="Search", required=False, max_length=500, widget=forms.SearchInput)
    status = forms.ChoiceField(
        required=False, choices=[(UNRESOLVED, "Unresolved"), *Status.choices, (EVERY_STATUS, "All")]
    )


class UploadForm(forms.Form):
    file = forms.FileField(allow_empty_file=True, help_text=f"{KNOWN_FORMATS}. It may be gzipped.")


class DismissalForm(forms.Form):
    reason = forms.CharField(label="Why dismiss it?", max_length=2000)

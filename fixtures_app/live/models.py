from django.db import models

from capsules.runs.models import FROM_A_TARGET, Run
from capsules.vault.models import DigestField, SealedField
from projects.models import Actor, ScopedRow


class LiveApproval(ScopedRow):
    """Lets one run call one `live_explicit` dependency."""

    run = models.ForeignKey(Run, models.PROTECT, related_name="live_approvals")
    tool = models.TextField(db_comment=FROM_A_TARGET)
    approved_by = models.ForeignKey(Actor, models.PROTECT, related_name="+")


class LiveWrite(ScopedRow):
    """Committed before the write is sent."""

    run = models.ForeignKey(Run, models.PROTECT, related_name="live_writes")
    tool = models.TextField(db_comment=FROM_A_TARGET)
    key = DigestField(null=True)
    content = SealedField()
    answered_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "key"], name="one_of_each_live_write")]

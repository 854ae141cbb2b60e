"""Everything that came from a user or a recording is stored and read through this package."""

from capsules.vault.errors import Corrupt, Gone, Overtaken, Suppressed
from capsules.vault.keystore.keys import keyed_digest, pseudonym_key, public_key, sign
from capsules.vault.kinds import Kind, register
from capsules.vault.lineage import Reference, link, references, require_needs, unmet_needs
from capsules.vault.lock import erasure_counter, require_no_erasure_since
from capsules.vault.matching.index import inherit_subjects, search
from capsules.vault.matching.subjects import gets_pseudonyms, identifier_fields
from capsules.vault.payloads.reading import require, stream, unseal, unseal_ids, unseal_many, unsealed, with_contents
from capsules.vault.payloads.sealing import Draft, seal, seal_file, seal_many
from capsules.vault.removals.log import catch_up, on_removal
from capsules.vault.removals.operations import destroy, lift, log_removal, revoke, revoke_reference, suppress
from faultcap.signatures import signature_holds

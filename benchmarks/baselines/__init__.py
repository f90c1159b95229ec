"""The twelve baselines of the PURL paper (Wang et al. 2025), one to a file.

Each is written from its published objective, and `training.py` trains them all. A class with
`is_reconstruction` set had details filled in by us, and its docstring says which.
"""

from baselines.cdr import CDR
from baselines.crmf import CRMF
from baselines.cubpr import CUBPR
from baselines.dcf import DCF
from baselines.oracle import Oracle
from baselines.recvae import RecVAE
from baselines.rmf import RMF
from baselines.sdr import SDR
from baselines.ubpr import UBPR
from baselines.uidr import UIDR
from baselines.upl import UPL
from baselines.wmf import WMF

BASELINES = {
    method.__name__: method
    for method in (RMF, CRMF, WMF, UBPR, CUBPR, UPL, RecVAE, DCF, Oracle, CDR, SDR, UIDR)
}

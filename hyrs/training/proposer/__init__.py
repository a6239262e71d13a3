"""Training each source of proposals."""

from hyrs.config.proposals import DenseConfig, GeneralConfig, RandomConfig
from hyrs.model.network import Network
from hyrs.training.proposer.base import SourceTrainer
from hyrs.training.proposer.dense import DenseTrainer
from hyrs.training.proposer.general import GeneralTrainer

KINDS: dict[type, type[SourceTrainer]] = {
    DenseConfig: DenseTrainer,
    GeneralConfig: GeneralTrainer,
    RandomConfig: SourceTrainer,
}


def trainer_for(network: Network) -> SourceTrainer:
    return KINDS[type(network.config.proposals)](network)

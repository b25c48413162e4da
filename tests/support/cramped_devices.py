"""Loads a model as if no one device could hold it. Servers on loopback all report this memory."""

from msgspec.structs import replace

from inglenook_engine.llama.loader import LlamaLoader
from inglenook_engine.weights.fit import plan
from inglenook_engine.weights.header import read_model


class CrampedLoader(LlamaLoader, frozen=True):
    """For a helper process, since it changes `loading` for good."""

    def __call__(self, progress):
        from inglenook_engine.llama import loading

        found = loading.find_devices(self.options.rpc_servers)
        roomy = plan(read_model(self.path), self.options, list(found))
        room = sum(roomy.memory[device.name] for device in roomy.devices) * 3 // 4
        loading.find_devices = lambda _: {
            device if device.kind == "cpu" else replace(device, free=room, total=0): pointer
            for device, pointer in found.items()
        }
        return super().__call__(progress)

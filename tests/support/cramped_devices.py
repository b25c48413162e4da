"""A loader that shrinks each device's free memory, so that a model must be split over several."""

from msgspec.structs import replace

from inglenook_engine.llama.loader import LlamaLoader
from inglenook_engine.weights.fit import plan
from inglenook_engine.weights.header import read_model


class CrampedLoader(LlamaLoader, frozen=True):
    """Use it only in a helper process, since it patches `loading` and never undoes that."""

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

from wordshapes.core.extensions import get_extension_paths

__path__ += get_extension_paths(__name__)

"""Turns the SDK's tools and results into the app's records."""

import base64
import json

import mcp_types as types

from inglenook.tools.config import digest
from inglenook.tools.mcp.messages import ListedTool
from inglenook.tools.records import ToolImage, ToolResult, bounded
from inglenook_engine.errors import InglenookError

MOST_IMAGES = 8
MOST_IMAGE_MB = 20
LONGEST_TOOL = 100_000


def listed_tool(tool: types.Tool) -> ListedTool:
    parameters = json.dumps(tool.input_schema, ensure_ascii=False)
    description = tool.description or tool.title or ""
    if len(tool.name) + len(description) + len(parameters) > LONGEST_TOOL:
        raise InglenookError(
            f"it takes more than {LONGEST_TOOL:,} characters to describe {tool.name[:64]}"
        )
    said = tool.model_dump(mode="json", exclude_none=True, exclude={"meta", "icons"})
    return ListedTool(tool.name, description, parameters, digest(said))


def tool_result(result: types.CallToolResult, most_characters: int) -> ToolResult:
    """Whatever cannot be passed on is named in the text. Links are given, and never followed."""
    texts: list[str] = []
    images: list[ToolImage] = []

    def add_binary(media_type: str, encoded: str) -> None:
        if not media_type.startswith("image/"):
            texts.append(
                f"[Content of type {media_type} was left out: it is not text or an image.]"
            )
        elif len(images) == MOST_IMAGES or len(encoded) * 3 // 4 > MOST_IMAGE_MB * 2**20:
            limits = f"{MOST_IMAGES} images of {MOST_IMAGE_MB} MB"
            texts.append(f"[An image was left out: a result may have {limits}.]")
        else:
            try:
                images.append(ToolImage(media_type, base64.b64decode(encoded)))
            except ValueError:
                texts.append("[An image was left out: it is damaged.]")

    has_text = False
    for block in result.content:
        if isinstance(block, types.TextContent):
            texts.append(block.text)
            has_text = True
        elif isinstance(block, types.ImageContent | types.AudioContent):
            add_binary(block.mime_type, block.data)
        elif isinstance(block, types.ResourceLink):
            texts.append(f"{block.name}: {block.uri}")
        elif isinstance(block.resource, types.TextResourceContents):
            texts.append(f"{block.resource.uri}:\n{block.resource.text}")
        else:
            add_binary(block.resource.mime_type or "unknown", block.resource.blob)
    if result.structured_content is not None and not has_text:
        texts.append(json.dumps(result.structured_content, ensure_ascii=False))
    return bounded(ToolResult("\n".join(texts), tuple(images), result.is_error), most_characters)

<?xml version="1.0" encoding="UTF-8"?>
<component type="desktop-application">
  <id>org.inglenook.Inglenook</id>
  <name>Inglenook</name>
  <summary>Chat with language models on your own computer</summary>
  <metadata_license>MIT</metadata_license>
  <project_license>MIT</project_license>
  <developer_name>The Inglenook authors</developer_name>
  <description>
    <p>
      Inglenook runs language models offline, on the CPU or on a GPU. It uses the GGUF models
      that you already have, keeps your chats on your own disk, and shows what the model saw
      for each reply.
    </p>
  </description>
  <launchable type="desktop-id">inglenook.desktop</launchable>
  <provides>
    <binary>inglenook</binary>
  </provides>
  <content_rating type="oars-1.1"/>
  <releases>
    <release version="$version" date="$date"/>
  </releases>
</component>

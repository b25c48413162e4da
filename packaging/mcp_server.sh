# An MCP server for a system that has only a shell. Its one tool answers with the words in $1.
while read -r request; do
    id=${request#*\"id\":}
    case $request in
    *'"method":"initialize"'*)
        answer='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},'
        answer=$answer'"serverInfo":{"name":"lamp","version":"1"}}' ;;
    *'"method":"tools/list"'*)
        answer='"result":{"tools":[{"name":"switch","description":"Switches the lamp on.",'
        answer=$answer'"inputSchema":{"type":"object","properties":{"to":{"enum":["on"]}},'
        answer=$answer'"required":["to"],"additionalProperties":false}}]}' ;;
    *'"method":"tools/call"'*'"to":"on"'*)
        answer='"result":{"content":[{"type":"text","text":"'$1'"}]}' ;;
    *'"id":'*)
        answer='"error":{"code":-32601,"message":"Not a request that this server knows."}' ;;
    *)
        continue ;;
    esac
    printf '{"jsonrpc":"2.0","id":%s,%s}\n' "${id%%[,\}]*}" "$answer"
done

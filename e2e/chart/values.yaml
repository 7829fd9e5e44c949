image: yanetes.local/actor:dev
greeting: hello
# Whether the hook never ends.
stall: false

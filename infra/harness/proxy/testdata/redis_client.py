import os

import redis

client = redis.from_url(os.environ["URL"], decode_responses=True)
client.set("redis-py", 40)
client.pipeline().incr("redis-py").incr("redis-py").execute()
client.register_script("return 7 -- redis-py")()
print(client.get("redis-py"))

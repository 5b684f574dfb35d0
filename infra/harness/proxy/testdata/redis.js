const Redis = require("ioredis");

(async () => {
  const redis = new Redis(process.env.URL);
  await redis.set("ioredis", 40);
  await redis.multi().incr("ioredis").incr("ioredis").exec();
  const [, [, value]] = await redis.pipeline().eval("return 7", 0).get("ioredis").exec();
  console.log(value);
  await redis.quit();
})();
